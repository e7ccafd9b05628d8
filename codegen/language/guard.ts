// The config as a descriptor's functions see it: a misspelt field is a mistake, not `undefined`.
import { Mistake } from "./mistake.ts";

function isGroup(value: unknown): value is object {
  return typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

export function guarded<Group extends object>(group: Group, path = "config"): Group {
  return new Proxy(group, {
    get(target, key) {
      if (typeof key === "symbol") return Reflect.get(target, key);
      if (!(key in target))
        throw new Mistake("", `${path} has no field "${key}"; it has ${Object.keys(target).join(", ")}`);
      const value: unknown = Reflect.get(target, key);
      return isGroup(value) ? guarded(value, `${path}.${key}`) : value;
    },
  });
}

/** A copy for schemas, which ask a group for the options that it leaves out. */
export function unguarded(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(unguarded);
  if (!isGroup(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, entry]) => [key, unguarded(entry)]));
}
