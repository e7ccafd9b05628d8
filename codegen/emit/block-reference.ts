import type { Family } from "../model.ts";
import type { BlockReference } from "../reference/blocks.ts";

/** Keeps text inside its table cell, and out of HTML. Code spans show `<` as it is. */
function markdown(text: string): string {
  return text.replace(/`[^`]*`|</g, (found) => (found === "<" ? "&lt;" : found)).replaceAll("|", "\\|");
}

export function blockReferencePage(references: readonly BlockReference[], families: readonly Family[]): object {
  const blocks = [...references]
    .sort((a, b) => (a.name < b.name ? -1 : 1))
    .map(({ name, module, role, comment, options }) => ({
      name,
      anchor: name.toLowerCase(),
      role: markdown(role),
      comment: markdown(comment),
      module,
      users: families.filter(({ blocks }) => blocks.includes(name)).map(({ id }) => id),
      options: options.map((option) =>
        Object.fromEntries(Object.entries(option).map(([key, text]) => [key, markdown(text)])),
      ),
    }));
  const roles = [...new Set(blocks.map(({ role }) => role))].sort();
  return { blocks, roles: roles.map((role) => ({ role, blocks: blocks.filter((block) => block.role === role) })) };
}
