/** Python's `strftime` in the C locale. The Jinja package's own follows the user's locale and lacks most directives. */
export function strftime(date: Date, format: string): string {
  const name = (options: Intl.DateTimeFormatOptions): string => date.toLocaleDateString("en-US", options);
  const numbers: Record<string, number> = {
    y: date.getFullYear() % 100,
    m: date.getMonth() + 1,
    d: date.getDate(),
    H: date.getHours(),
    I: date.getHours() % 12 || 12,
    M: date.getMinutes(),
    S: date.getSeconds(),
  };
  const words: Record<string, () => string> = {
    Y: () => String(date.getFullYear()),
    B: () => name({ month: "long" }),
    b: () => name({ month: "short" }),
    A: () => name({ weekday: "long" }),
    a: () => name({ weekday: "short" }),
    p: () => (date.getHours() < 12 ? "AM" : "PM"),
    e: () => String(date.getDate()).padStart(2),
    F: () => strftime(date, "%Y-%m-%d"),
    T: () => strftime(date, "%H:%M:%S"),
    // `datetime.now()` has no time zone.
    Z: () => "",
    z: () => "",
    "%": () => "%",
  };
  return format.replace(/%(-?)(.)/g, (directive: string, unpadded: string, letter: string) => {
    const text = numbers[letter]?.toString().padStart(unpadded ? 1 : 2, "0") ?? words[letter]?.();
    if (text === undefined) throw new Error(`strftime_now has no ${directive}`);
    return text;
  });
}
