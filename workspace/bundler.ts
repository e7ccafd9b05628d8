// esbuild works in a process of its own, whose 50 MB no plan counts. So it ends as soon as it has nothing to do.
import { type BuildOptions, type BuildResult, build as buildInService, type SameShape, stop } from "esbuild";

let underWay = 0;

export async function build<Options extends BuildOptions>(
  options: SameShape<BuildOptions, Options>,
): Promise<BuildResult<Options>> {
  underWay++;
  try {
    return await buildInService<Options>(options);
  } finally {
    if (--underWay === 0) await stop();
  }
}
