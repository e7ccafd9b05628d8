/** Knuth, Morris and Pratt's search, so that a long stop string costs no more for each character than a short one. */
class Search {
  /** How much of the string the text ends in. */
  matched = 0;
  private readonly fallback: Uint32Array;

  constructor(readonly sought: string) {
    this.fallback = new Uint32Array(sought.length + 1);
    for (let at = 1; at < sought.length; at++) this.fallback[at + 1] = this.step(sought.charCodeAt(at));
    this.matched = 0;
  }

  step(unit: number): number {
    while (this.matched > 0 && this.sought.charCodeAt(this.matched) !== unit)
      this.matched = this.fallback[this.matched] ?? 0;
    if (this.sought.charCodeAt(this.matched) === unit) this.matched++;
    return this.matched;
  }
}

/** Passes text on up to the first stop string to be completed, and holds back what may become one. */
export class StopStrings {
  found: string | undefined;
  private readonly searches: readonly Search[];
  private held = "";

  /** While `skips`, which lasts until there is text, a stop string is only dropped. */
  constructor(
    stops: readonly string[],
    private skips = false,
  ) {
    this.searches = stops.map((stop) => new Search(stop)).sort((a, b) => b.sought.length - a.sought.length);
  }

  push(text: string): string {
    if (this.found !== undefined) return "";
    const all = this.held + text;
    for (let at = 0; at < text.length; at++) {
      const search = this.searches.find((each) => each.step(text.charCodeAt(at)) === each.sought.length);
      if (!search) continue;
      const end = this.held.length + at + 1 - search.sought.length;
      if (this.skips && all.slice(0, end).trim() === "") {
        this.flush();
        return this.push(text.slice(at + 1));
      }
      [this.found, this.held] = [search.sought, ""];
      return all.slice(0, end);
    }
    const settled = all.length - this.searches.reduce((most, { matched }) => Math.max(most, matched), 0);
    this.held = all.slice(settled);
    this.skips &&= all.slice(0, settled).trim() === "";
    return all.slice(0, settled);
  }

  /** What was held back. The search begins anew. */
  flush(): string {
    const { held } = this;
    this.held = "";
    for (const search of this.searches) search.matched = 0;
    return held;
  }
}
