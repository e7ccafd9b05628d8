// The `unverified` mark in a descriptor's text.
import { type ObjectLiteralExpression, Project, SyntaxKind } from "ts-morph";
import { Refusal } from "../../launcher/errors.ts";
import { digest } from "../tree.ts";

const FINGERPRINT = /^ *\/\/ Until this file is edited \((\w+)\).*\n/m;

/** Lets `family settle` tell a descriptor that it may rewrite from one that holds someone's work. */
export function withFingerprint(text: string): string {
  const line = `  // Until this file is edited (${digest(text).slice(0, 8)}), recording its case settles its guesses and rewrites it.\n`;
  return text.replace(/^ {2}unverified:/m, (key) => line + key);
}

export function isUnedited(text: string): boolean {
  return FINGERPRINT.exec(text)?.[1] === digest(text.replace(FINGERPRINT, "")).slice(0, 8);
}

function descriptorOf(file: string, text: string): ObjectLiteralExpression {
  const project = new Project({ useInMemoryFileSystem: true, skipLoadingLibFiles: true });
  const literal = project
    .createSourceFile("descriptor.ts", text)
    .getDescendantsOfKind(SyntaxKind.ObjectLiteralExpression)
    .find((object) => object.getProperty("unverified"));
  if (!literal)
    throw new Refusal(`${file} passes its cases, but its \`unverified\` is not in the file. Take it out by hand.`);
  return literal;
}

export function withoutMark(file: string, text: string): string {
  const literal = descriptorOf(file, text.replace(FINGERPRINT, ""));
  literal.getPropertyOrThrow("unverified").remove();
  return literal.getSourceFile().getFullText();
}

export function unusedPatterns(file: string, text: string): string[] {
  const strings = descriptorOf(file, text).getProperty("unused")?.getDescendantsOfKind(SyntaxKind.StringLiteral);
  return strings?.map((each) => each.getLiteralValue()) ?? [];
}
