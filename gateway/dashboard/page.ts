// The page's own files. They hold nothing of the model, so a browser gets them without the API key.
import type { DashboardFiles } from "../../launcher/host.ts";

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self' data:",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  // With no policy allowed, the browser itself refuses to parse any string as HTML.
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join("; ");

const HEADERS = {
  "Content-Security-Policy": POLICY,
  "X-Content-Type-Options": "nosniff",
  "Referrer-Policy": "no-referrer",
  "Cache-Control": "no-cache",
};

const HTML = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>coli</title>
<link rel="icon" href="dashboard/icon.svg">
<link rel="stylesheet" href="dashboard/app.css">
<script defer src="dashboard/app.js"></script>
<body><noscript>The dashboard needs JavaScript.</noscript></body>
</html>
`;

const ICON = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16" fill="#14a08c">
<rect width="7" height="7" rx="2"/><rect x="9" width="7" height="7" rx="2" opacity=".35"/>
<rect y="9" width="7" height="7" rx="2" opacity=".6"/><rect x="9" y="9" width="7" height="7" rx="2"/>
</svg>
`;

/** By path. */
export function pageFiles({ script, style }: DashboardFiles): Record<string, () => Response> {
  const file = (type: string, body: string) => (): Response =>
    new Response(body, { headers: { ...HEADERS, "Content-Type": `${type}; charset=utf-8` } });
  return {
    "/": file("text/html", HTML),
    "/dashboard/app.js": file("text/javascript", script),
    "/dashboard/app.css": file("text/css", style),
    "/dashboard/icon.svg": file("image/svg+xml", ICON),
  };
}
