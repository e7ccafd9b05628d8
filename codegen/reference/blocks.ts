// Reads the blocks' definitions for their reference. It works on the source, since that has the comments.
import { ts } from "ts-morph";

export interface OptionReference {
  /** Dotted, for an option inside another. */
  readonly name: string;
  readonly takes: string;
  /** Empty if the option is required. */
  readonly absent: string;
  readonly comment: string;
}

export interface BlockReference {
  readonly name: string;
  /** As a descriptor imports it. */
  readonly module: string;
  readonly role: string;
  readonly comment: string;
  readonly options: readonly OptionReference[];
}

/** A top-level constant. Blocks share groups of options, and roles, through these. */
interface Constant {
  readonly value: ts.Expression;
  readonly comment: string;
}

/** By name; the file's own come before those of the others. */
type Constants = (name: ts.Identifier) => Constant | undefined;

const VALUES: Readonly<Record<string, string>> = {
  "option.int": "int",
  "option.size": "size",
  "option.float": "float",
  "option.bool": "bool",
  "option.name": "name",
  "z.boolean()": "true or false",
  "z.string()": "text",
  "z.number()": "number",
  "z.unknown()": "anything",
};

function oneLine(text: string): string {
  return text.replace(/\s+/g, " ").trim();
}

function commentOn(node: ts.Node): string {
  const comments = ts.getJSDocCommentsAndTags(node).map(({ comment }) => ts.getTextOfJSDocComment(comment) ?? "");
  return oneLine(comments.join(" "));
}

function isBlockDefinition(node: ts.Node): node is ts.CallExpression {
  return ts.isCallExpression(node) && node.expression.getText() === "defineBlock";
}

function definitionIn(node: ts.Node): ts.CallExpression | undefined {
  return isBlockDefinition(node) ? node : node.forEachChild(definitionIn);
}

/** A block that fits any role is a function around its definition, and counts as that. */
function constantsOf(file: ts.SourceFile): [string, Constant][] {
  const declarations = file.statements.flatMap<ts.VariableDeclaration | ts.FunctionDeclaration>((each) =>
    ts.isVariableStatement(each) ? each.declarationList.declarations : ts.isFunctionDeclaration(each) ? each : [],
  );
  return declarations.flatMap((each): [string, Constant][] => {
    const value = ts.isVariableDeclaration(each) ? each.initializer : definitionIn(each);
    return value && each.name ? [[each.name.getText(), { value, comment: commentOn(each) }]] : [];
  });
}

function resolved(node: ts.Expression, constants: Constants): ts.Expression {
  const constant = ts.isIdentifier(node) ? constants(node) : undefined;
  if (constant) return resolved(constant.value, constants);
  return ts.isAsExpression(node) ? resolved(node.expression, constants) : node;
}

/** `defineRole<…>()("name")` */
function roleName(node: ts.Expression, constants: Constants): string {
  const role = resolved(node, constants);
  const [name] = ts.isCallExpression(role) ? role.arguments : [];
  return name && ts.isStringLiteral(name) ? name.text : role.getText().replace(/role$/i, "") || "any";
}

interface Schema {
  readonly takes: string;
  readonly absent: string;
  readonly inner: readonly OptionReference[];
}

function schemaOf(given: ts.Expression, constants: Constants): Schema {
  const node = resolved(given, constants);
  const plain = (takes: string, inner: readonly OptionReference[] = []): Schema => ({ takes, absent: "", inner });
  const known = VALUES[node.getText()];
  if (known) return plain(known);
  if (ts.isPropertyAccessExpression(node) && node.name.text === "option")
    return plain(`${roleName(node.expression, constants)} block`);
  if (!ts.isCallExpression(node)) return plain(oneLine(node.getText()));

  const [first] = node.arguments.map((argument) => resolved(argument, constants));
  const items = first && ts.isArrayLiteralExpression(first) ? first.elements : [];
  const taken = (schemas: readonly ts.Expression[]): string[] => schemas.map((item) => schemaOf(item, constants).takes);
  // A helper that makes a schema, such as one of several names, is shown by what it is given.
  if (
    !ts.isPropertyAccessExpression(node.expression) ||
    ["z", "option"].includes(node.expression.expression.getText())
  ) {
    const maker = node.expression.getText().replace(/\s/g, "");
    if (/object$/i.test(maker) && first) return plain("object", optionsOf(first, constants));
    if (maker === "z.union") return plain(taken(items).join(" or "));
    if (maker === "z.tuple") return plain(`[${taken(items).join(", ")}]`);
    if (maker === "z.array" && first) return plain(`list of ${taken([first])}`);
    const names = (items.length > 0 ? items : node.arguments).map((item) => item.getText());
    return plain(names.join(" or ") || maker);
  }

  const base = schemaOf(node.expression.expression, constants);
  const method = node.expression.name.text;
  if (method === "optional") return { ...base, absent: "none" };
  if (method === "partial") return { ...base, inner: base.inner.map((each) => ({ ...each, absent: "none" })) };
  if (method !== "default" && method !== "prefault") return base;
  const value = first && ts.isArrowFunction(first) ? first.body : first;
  return { ...base, absent: `\`${oneLine(value?.getText() ?? "")}\`` };
}

function optionsOf(given: ts.Expression, constants: Constants): OptionReference[] {
  const object = resolved(given, constants);
  return (ts.isObjectLiteralExpression(object) ? object.properties : []).flatMap((property) => {
    if (ts.isSpreadAssignment(property)) return optionsOf(property.expression, constants);
    const value = ts.isPropertyAssignment(property) ? property.initializer : (property.name as ts.Identifier);
    const name = property.name.getText();
    const { takes, absent, inner } = schemaOf(value, constants);
    const comment = commentOn(property) || (ts.isIdentifier(value) && constants(value)?.comment) || "";
    return [{ name, takes, absent, comment }, ...inner.map((each) => ({ ...each, name: `${name}.${each.name}` }))];
  });
}

/** `sources` holds each block file's text by its module. */
export function blockReferences(sources: ReadonlyMap<string, string>): BlockReference[] {
  const files = [...sources].map(([module, text]) => ts.createSourceFile(module, text, ts.ScriptTarget.Latest, true));
  const byFile = new Map(files.map((file) => [file, new Map(constantsOf(file))]));
  const all = new Map([...byFile.values()].flatMap((own) => [...own]));
  const constants: Constants = (name) => byFile.get(name.getSourceFile())?.get(name.text) ?? all.get(name.text);

  return [...byFile].flatMap(([{ fileName: module }, own]) =>
    [...own].flatMap(([name, { value, comment }]) => {
      const [definition] = isBlockDefinition(value) ? value.arguments : [];
      if (!definition || !ts.isObjectLiteralExpression(definition)) return [];
      const key = (wanted: string): ts.Expression => {
        const property = definition.properties.find((each) => each.name?.getText() === wanted);
        return property && ts.isPropertyAssignment(property)
          ? property.initializer
          : ((property?.name as ts.Identifier) ?? definition);
      };
      return [
        {
          name,
          module,
          comment,
          role: roleName(key("role"), constants),
          options: optionsOf(key("options"), constants),
        },
      ];
    }),
  );
}
