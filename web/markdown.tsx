// Markdown as elements. Nothing in it is ever parsed as HTML, and nothing in it is fetched.
import { Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import { type ComponentChildren, h, type VNode } from "preact";
import { useMemo } from "preact/hooks";

function link({ href, raw }: Tokens.Link | Tokens.Image, label: ComponentChildren): ComponentChildren {
  if (!/^(https?:\/\/|mailto:)/i.test(href)) return raw;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {label}
    </a>
  );
}

function row(cells: readonly Tokens.TableCell[]): VNode {
  return <tr>{cells.map(({ header, align, tokens }) => h(header ? "th" : "td", { class: align }, all(tokens)))}</tr>;
}

function item({ task, checked, tokens }: Tokens.ListItem): VNode {
  return (
    <li>
      {task && (checked ? "☑ " : "☐ ")}
      {all(tokens)}
    </li>
  );
}

function one(token: MarkedToken): ComponentChildren {
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "paragraph":
      return <p>{all(token.tokens)}</p>;
    case "heading":
      // The page has the first two levels.
      return h(`h${Math.min(6, token.depth + 2)}`, null, all(token.tokens));
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return h(token.type, null, all(token.tokens));
    case "br":
    case "hr":
      return h(token.type, null);
    case "code":
      return (
        <pre>
          <code>{token.text}</code>
        </pre>
      );
    case "codespan":
      return <code>{token.text}</code>;
    case "list":
      return token.ordered ? (
        <ol start={Number(token.start)}>{token.items.map(item)}</ol>
      ) : (
        <ul>{token.items.map(item)}</ul>
      );
    case "table":
      return (
        <table>
          <thead>{row(token.header)}</thead>
          <tbody>{token.rows.map(row)}</tbody>
        </table>
      );
    case "link":
      return link(token, all(token.tokens));
    case "image":
      return link(token, `Image: ${token.text || token.href}`);
    case "text":
      return token.tokens ? all(token.tokens) : token.text;
    case "escape":
      return token.text;
    case "html":
      return token.block ? <p class="plain">{token.raw.trimEnd()}</p> : token.raw;
    default:
      return token.raw;
  }
}

function all(tokens: readonly Token[]): ComponentChildren[] {
  return (tokens as MarkedToken[]).map(one);
}

function elementsOf(text: string): ComponentChildren {
  try {
    return all(Lexer.lex(text, { gfm: true, breaks: true }));
  } catch {
    // A model that repeats ">" nests deeper than the stack.
    return <p class="plain">{text}</p>;
  }
}

export function Markdown({ text }: { text: string }): VNode {
  return useMemo(() => <div class="markdown">{elementsOf(text)}</div>, [text]);
}
