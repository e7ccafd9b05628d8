/** `path` is from the archive's folder. That of a folder ends in a slash, and that of the folder itself is empty. */
export function modeOf(path: string): number {
  return /^$|\/$|^(bin|libexec)\//.test(path) ? 0o755 : 0o644;
}
