// Hand-written code, without its comments.

import { ts } from "ts-morph";
import { BLOCKS, isProject, KERNELS } from "../../workspace/overlay.ts";
import { filesUnder, kindOf, readSource } from "../tree.ts";

/** What ships or builds what ships. Tests, benchmarks and docs may name families. */
const PRODUCT = ["bin", "ci", "codegen", "gateway", "launcher", "native", "release", "templates", "web", "workspace"];

export interface Fragment {
  readonly line: number;
  readonly text: string;
}

/** Names and literals. */
function scriptFragments(path: string, source: string): Fragment[] {
  const file = ts.createSourceFile(path, source, ts.ScriptTarget.Latest);
  const fragments: Fragment[] = [];
  const visit = (node: ts.Node): void => {
    if (
      ts.isMemberName(node) ||
      ts.isLiteralExpression(node) ||
      ts.isTemplateLiteralToken(node) ||
      ts.isJsxText(node)
    ) {
      fragments.push({ line: file.getLineAndCharacterOfPosition(node.getStart(file)).line + 1, text: node.text });
    }
    node.forEachChild(visit);
  };
  visit(file);
  return fragments;
}

const C_COMMENT = /("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|\/\/.*|\/\*[\s\S]*?\*\//g;
const HASH_COMMENT = /("(?:\\.|[^"\\\n])*")|(?<=^|\s)#.*/gm;

function withoutComments(path: string, source: string): string {
  const comment = /\.(c|h|cc|cpp|cu)(\.hbs)?$/.test(path)
    ? C_COMMENT
    : /(\.(cmake|sh|py|ya?ml)|CMakeLists\.txt)(\.hbs)?$/.test(path) && HASH_COMMENT;
  return comment
    ? source.replace(comment, (found, literal?: string) => literal ?? found.replace(/[^\n]/g, ""))
    : source;
}

/** The code of each product file, by path. */
export type ProductCode = ReadonlyMap<string, readonly Fragment[]>;

/** Of a project, only its blocks and kernels: the rest of it is none of our business. */
export function readProductCode(root: string): ProductCode {
  return isProject(root) ? readCode(root, [BLOCKS, KERNELS]) : readCode(root, ["CMakeLists.txt", ...PRODUCT]);
}

/** `places` are files or folders. */
export function readCode(root: string, places: readonly string[]): ProductCode {
  const paths = places
    .flatMap((place) => [place, ...filesUnder(root, place)])
    .filter((path) => kindOf(root, path) === "file" && !/\.(md|png|jpg|svg|woff2?)$/.test(path));
  return new Map(
    paths.map((path) => {
      const source = readSource(root, path);
      if (/\.[cm]?[jt]sx?$/.test(path)) return [path, scriptFragments(path, source)];
      return [
        path,
        withoutComments(path, source)
          .split("\n")
          .map((text, index) => ({ line: index + 1, text })),
      ];
    }),
  );
}

export function codeText(fragments: readonly Fragment[]): string {
  return fragments.map(({ text }) => text).join("\n");
}
