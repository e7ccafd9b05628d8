// Every family with an image tower takes `coli run --image` through a chat template.
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { families } from "../../generated/launcher/dispatch.ts";
import { coli, json, scratchFolder } from "../support/commands.ts";
import { END, VOCABULARY, writeTokenizer } from "../support/gateway.ts";
import { caseModel, png } from "../support/media-model.ts";

const scratch = scratchFolder();
const photo = join(scratch, "photo.png");
writeFileSync(photo, png(48, 32));

/** `marks` are special tokens, of which the first is the placeholder. In `written`, * is a run of it. */
const FRAMED = { marks: ["<image>", "<a>", "<b>"], part: "<a><image><b>", written: "<a>*<b>Hi" };
const FAMILIES = {
  qwen36: FRAMED,
  qwen38: FRAMED,
  glm53: FRAMED,
  inkling: FRAMED,
  "minimax-m3": {
    marks: ["]<]image[>[", "]<]start of image[>[", "]<]end of image[>["],
    part: "]<]image[>[",
    written: "]<]start of image[>[*]<]end of image[>[Hi",
  },
  // These two bring their own templates.
  "kimi-k3": {
    marks: ["media_pad", "media_begin", "media_content", "media_end", "open", "close", "sep", "end_of_msg"].map(
      (name) => `<|${name}|>`,
    ),
    written: "<|sep|><|media_begin|>image 48x32<|media_content|>*<|media_end|>Hi<|close|>",
  },
  "deepseek-v41": {
    marks: ["deepseek_image", "begin▁of▁sentence", "User", "Assistant"].map((name) => `<｜${name}｜>`),
    written: "<｜User｜>*\n\nHi<｜Assistant｜>",
  },
};
const PLACEHOLDER = END + 1;

test("the table has every family with an image tower", () => {
  const ids = families.filter(({ towers }) => towers?.image).map(({ id }) => id);
  expect(Object.keys(FAMILIES).sort()).toEqual(ids.sort());
});

test.each(Object.entries(FAMILIES))("%s", async (family, { marks, part, written }) => {
  const { folder } = await caseModel(scratch, family, [`vocab_size=${VOCABULARY}`]);
  const config = join(folder, "config.json");
  const placeholderKey = /("(?:image_token_id|image_token_index|media_placeholder_token_id)":) *\d+/g;
  writeFileSync(config, readFileSync(config, "utf8").replaceAll(placeholderKey, `$1${PLACEHOLDER}`));
  const template = `{% for part in messages[0].content %}{{ "${part}" if part.type == "image" else part.text }}{% endfor %}`;
  writeTokenizer(folder, template, marks);
  if (!part) rmSync(join(folder, "chat_template.jinja"));

  const flags = ["--image", photo, "--ngen", 3, "--ignore-eos", "--json"];
  const { prompt_ids, ids } = await json(coli(["run", "--model", folder, ...flags, "Hi"]));
  const spell = (id) => (id === PLACEHOLDER ? "*" : (marks[id - PLACEHOLDER] ?? String.fromCharCode(id)));
  expect(
    prompt_ids
      .map(spell)
      .join("")
      .replace(/\*{2,}/, "*"),
  ).toContain(written);
  expect(prompt_ids.filter((id) => id === PLACEHOLDER).length).toBeGreaterThan(1);
  expect(ids).toHaveLength(3);
});
