// Finds paths of the build machine in a file's bytes.

const SEPARATOR = String.raw`[\\/]+`;
const NAME = String.raw`[\p{L}\p{M}\p{N}_ .+@~()'&,=#-]{1,255}`;

/** Asks for a folder and a clean end, because machine code is full of runs as short as "/x.c". */
const SOURCE_PATH = new RegExp(
  String.raw`(?<![\w.\\/-])(?:[A-Za-z]:[\\/]|(?:/|\\\\)${NAME}[\\/])(?:${NAME}[\\/]){0,64}` +
    String.raw`${NAME}\.(?:c|h|o|obj|pdb)(?=$|[\0\n :)"])`,
  "gu",
);

/** What programs open on the user's machine, wherever they were built. */
const SYSTEM_PATH = /^\/(?:proc\/|sys\/|dev\/|lib(?:64)?\/ld-|usr\/bin\/|usr\/lib\/(?:dyld|libSystem))/;

/** The bytes as UTF-8, and as UTF-16 from an even and from an odd offset. */
export function readings(bytes: Buffer): string[] {
  return [bytes.toString("utf8"), bytes.toString("utf16le"), bytes.toString("utf16le", 1)];
}

const literal = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

/** Matches the folder and the rest of the path that it starts. The root has no pattern: it starts every path. */
function folderPattern(folder: string): RegExp | undefined {
  const names = folder.split(/[\\/]/).filter(Boolean);
  const onDrive = /^[a-z]:/i.test(folder);
  if (names.length === (onDrive ? 1 : 0)) return undefined;
  const spellings = (name: string): string[] => [name, name.normalize("NFC"), name.normalize("NFD"), encodeURI(name)];
  const path = names.map((name) => `(?:${[...new Set(spellings(name))].map(literal).join("|")})`).join(SEPARATOR);
  const rest = "[!#-&(-~]{0,200}";
  if (onDrive) return new RegExp(String.raw`${path}(?![\w-])${rest}`, "gi");
  if (names.length > 1) return new RegExp(String.raw`[\\/]${path}(?![\w-])${rest}`, "g");
  // A name such as /tmp or /app is also a common word, so it counts only at the start of a path that goes on.
  return new RegExp(String.raw`(?<![\w.})~-])[\\/]${path}${SEPARATOR}(?=[\w./\\\u0080-\ufffc-]{3})${rest}`, "g");
}

function matches(texts: readonly string[], pattern: RegExp): string[] {
  return [...new Set(texts.flatMap((text) => text.match(pattern) ?? []))];
}

function examples(paths: readonly string[]): string {
  return `${JSON.stringify(paths[0])}${paths.length > 1 ? ` and ${paths.length - 1} more` : ""}`;
}

export function buildPathProblems(texts: readonly string[], buildPaths: readonly string[]): string[] {
  return [...new Set(buildPaths)].flatMap((folder) => {
    const pattern = folderPattern(folder);
    const found = pattern ? matches(texts, pattern) : [];
    const isOwn = (path: string): boolean => (SYSTEM_PATH.exec(path)?.[0].length ?? 0) >= folder.length;
    const leaked = found.filter((path) => !isOwn(path));
    return leaked.length > 0 ? [`holds the build path ${examples(leaked)}; nothing may name ${folder}`] : [];
  });
}

export function sourcePathProblems(texts: readonly string[]): string[] {
  const found = matches(texts, SOURCE_PATH);
  if (found.length === 0) return [];
  return [`holds the absolute path ${examples(found)}; sources, objects and PDBs may be named only by relative paths`];
}
