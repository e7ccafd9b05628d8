// What runs in a grammar's thread.
import type * as XGrammar from "@mlc-ai/web-xgrammar";

export interface ThreadData {
  readonly library: string;
  readonly lines: string;
  readonly stops: readonly number[];
  readonly heapBytes: number;
}

export type Order =
  | { readonly type: "compile"; readonly key: string; readonly ebnf: string }
  | { readonly type: "forget"; readonly key: string }
  | {
      readonly type: "mask" | "forced";
      readonly key: string;
      readonly matcher: number;
      readonly accepted: readonly number[];
    }
  | { readonly type: "free"; readonly matcher: number };

/** One for each order, in turn. After a failure the WebAssembly's state is unknown, and the thread is of no more use. */
export interface Answer {
  readonly mask?: Int32Array | undefined;
  /** The text that must come next. Like the mask, it is missing after a token that was not allowed. */
  readonly forced?: string | undefined;
  readonly failure?: string | undefined;
  readonly heapBytes: number;
}

/** The thread is started from this function's text, as there is no file to start it from. It uses no outer name. */
export function threadMain(load: NodeJS.Require): void {
  const { parentPort, workerData } = load("node:worker_threads") as typeof import("node:worker_threads");
  const data = workerData as ThreadData;
  const grammars = new Map<string, XGrammar.CompiledGrammar>();
  const matchers = new Map<number, XGrammar.GrammarMatcher>();
  const library = {} as typeof XGrammar;
  let compiler: XGrammar.GrammarCompiler | undefined;
  let cause: string | undefined;
  let heapBytes = 0;

  // The library gives its reason on the console, and then aborts.
  console.log = () => {};
  console.error = (line: string) => {
    cause ??= line.replace(/^\[FATAL] \S+ /, "");
  };
  // Its heap would otherwise grow to 2 GiB.
  const { prototype: memory } = Reflect.get(globalThis, "WebAssembly").Memory;
  const { grow } = memory;
  memory.grow = function (this: { buffer: ArrayBuffer }, pages: number): number {
    const bytes = this.buffer.byteLength + Math.floor(pages) * 65536;
    if (bytes > data.heapBytes) {
      cause = `it needs more than ${data.heapBytes >> 20} MiB`;
      throw new RangeError(cause);
    }
    heapBytes = bytes;
    return grow.call(this, pages);
  };

  async function start(): Promise<XGrammar.GrammarCompiler> {
    new Function("exports", "module", "require", "__filename", data.library)(library, {}, load, process.execPath);
    const tokens = data.lines.split("\n");
    const stops = [...data.stops];
    const info = await library.TokenizerInfo.createTokenizerInfo(tokens, "byte_level", false, tokens.length, stops);
    return library.GrammarCompiler.createGrammarCompiler(info, false);
  }

  async function obey(order: Order): Promise<Pick<Answer, "mask" | "forced">> {
    compiler ??= await start();
    if (order.type === "compile") {
      const grammar = await library.Grammar.fromEBNF(order.ebnf);
      grammars.set(order.key, await compiler.compileGrammar(grammar));
      grammar.dispose();
    } else if (order.type === "forget") {
      grammars.get(order.key)?.dispose();
      grammars.delete(order.key);
    } else if (order.type === "free") {
      matchers.get(order.matcher)?.dispose();
      matchers.delete(order.matcher);
    } else {
      const grammar = grammars.get(order.key) as XGrammar.CompiledGrammar;
      const matcher = matchers.get(order.matcher) ?? (await library.GrammarMatcher.createGrammarMatcher(grammar));
      matchers.set(order.matcher, matcher);
      if (!order.accepted.every((id) => matcher.acceptToken(id))) return {};
      if (order.type === "forced") return { forced: matcher.findJumpForwardString() };
      return { mask: await matcher.getNextTokenBitmask() };
    }
    return {};
  }

  let turn = Promise.resolve();
  parentPort?.on("message", (order: Order) => {
    turn = turn
      .then(() => obey(order))
      .then(
        (found): Answer => ({ ...found, heapBytes }),
        (error): Answer => ({ failure: cause ?? String(error), heapBytes }),
      )
      .then((answer) => parentPort.postMessage(answer));
  });
}
