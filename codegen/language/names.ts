const C_WORDS =
  "auto bool break case char const continue default do double else enum errno extern false float for goto if inline " +
  "int linux long register restrict return short signed sizeof static struct switch true typedef union unix unsigned " +
  "void volatile while";
const SCRIPT_WORDS =
  "arguments await catch class debugger delete eval export extends finally function implements import in instanceof " +
  "interface let new null package private protected public super this throw try typeof var with yield";
const OUR_WORDS = "c d json layer expert config layers scratch";

const reserved = new Set(`${C_WORDS} ${SCRIPT_WORDS}`.split(" "));
const ours = new Set(OUR_WORDS.split(" "));

export function snakeCase(name: string): string {
  return name.replace(/([a-z0-9])([A-Z])/g, "$1_$2").toLowerCase();
}

export function camelCase(name: string): string {
  return name.replace(/[^A-Za-z0-9]+(.?)/g, (_, next: string) => next.toUpperCase());
}

/** One spelling for names that differ only by case or separators. */
export function plainName(name: string): string {
  return name.replace(/[-_]/g, "").toLowerCase();
}

/** Whether generated code can use the name for a config field, in C and in TypeScript. */
export function isFieldName(name: string): boolean {
  return /^[a-z][A-Za-z0-9]*$/.test(name) && !reserved.has(name) && (name === "layers" || !ours.has(name));
}

/** Whether generated C can use the name for a member of the model or of a layer. */
export function isMemberName(name: string): boolean {
  return /^[a-z][a-z0-9_]*$/.test(name) && !reserved.has(name) && !ours.has(name);
}

/** The first of the candidates that is free, or the last with a number. */
export function firstFree(candidates: readonly string[], isFree: (name: string) => boolean): string {
  const found = candidates.find(isFree);
  if (found) return found;
  for (let number = 2; ; number++) {
    const name = `${candidates.at(-1)}${number}`;
    if (isFree(name)) return name;
  }
}
