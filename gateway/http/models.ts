// GET /v1/models. One entry has the fields of both APIs.
import type { Hono } from "hono";
import { hasTokenizer } from "../../launcher/text/tokenizer.ts";
import { type Env, type Gateway, unixTime } from "./context.ts";
import { checkModel, tokenCeiling } from "./requests.ts";

export function abilitiesOf({ conversations: { can }, service }: Gateway): object {
  const capabilities = [
    ...(can.chat ? ["chat"] : []),
    ...(hasTokenizer(service.checkpoint.folder) ? ["systemone"] : []),
  ];
  return {
    input_modalities: ["text", ...can.modalities],
    capabilities,
    supports: { thinking: can.thinking, tools: can.tools },
  };
}

export function addModels(app: Hono<Env>, gateway: Gateway): void {
  const { modelId: id, service } = gateway;
  const { context, family } = service.plan;
  const created = unixTime();
  const created_at = new Date(created * 1000).toISOString();
  const model = {
    id,
    object: "model",
    created,
    owned_by: "colibri",
    ...abilitiesOf(gateway),
    context_length: context,
    max_model_len: context,
    type: "model",
    display_name: id,
    created_at,
    max_input_tokens: context,
    max_tokens: tokenCeiling(gateway),
  };
  const models = [{ name: id, description: `A model of the family ${family}`, release_date: created_at.slice(0, 10) }];
  app.get("/v1/models", (c) =>
    c.json({ object: "list", data: [model], models, has_more: false, first_id: id, last_id: id }),
  );
  app.get("/v1/models/:id{.+}", (c) => {
    checkModel(gateway, c.req.param("id"));
    return c.json(model);
  });
}
