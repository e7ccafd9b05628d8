// Brings a session as near to a prompt as copies can, and keeps the copies that later prompts will want.
import type { EngineClient } from "../../launcher/engine/client.ts";
import { COPIES_IN_TRANSIT } from "../../launcher/model/serving.ts";
import type { Job } from "../service.ts";
import { isRefusedByEngine } from "./faults.ts";
import { forkPoints, reusableLength, sharedLength } from "./prefixes.ts";
import type { Place } from "./sessions.ts";
import type { Snapshots } from "./snapshots.ts";

/** A snapshot only saves time, so a job goes on without one that the engine refuses. */
function ignoreRefusal(error: unknown): void {
  if (!isRefusedByEngine(error)) throw error;
}

export class Reuse {
  constructor(
    private readonly engine: EngineClient,
    private readonly snapshots: Snapshots,
    private readonly place: Place,
    private readonly job: Job,
  ) {}

  /** Restores a copy that has more of the prompt than the session can give. */
  async approach(): Promise<void> {
    const { engine, snapshots, job } = this;
    const { session, donor } = this.place;
    if (donor) {
      const copy = async (): Promise<void> => {
        if (!donor.isIdle) return;
        const tokens = [...donor.tokens];
        await this.restore(tokens, await engine.save(donor.slot));
      };
      await snapshots.moving(donor.tokens.length, copy).catch(ignoreRefusal);
    }
    const snapshot = snapshots.find(job.prompt, reusableLength(job));
    if (!snapshot) return;
    snapshots.hold(snapshot);
    if ((await engine.reachable(session.slot, this.shared())) >= snapshot.tokens.length) return;
    const restore = (): Promise<void> => this.restore([...snapshot.tokens], snapshot.bytes);
    await snapshots.withRoom((COPIES_IN_TRANSIT - 1) * snapshot.bytes.length, restore, [snapshot]).catch((error) => {
      ignoreRefusal(error);
      snapshots.drop(snapshot);
    });
  }

  /** The fork points that the session couldn't go back to after a turn that ends at `end` tokens. */
  wantedSnapshots(end: number): number[] {
    const { snapshots, job } = this;
    return forkPoints(job).filter(
      (length) => !snapshots.goesBack(end, length) && snapshots.find(job.prompt, length)?.tokens.length !== length,
    );
  }

  /** `read` brings the session to so many tokens of the prompt, and answers whether it did. */
  async keepSnapshot(length: number, read: () => Promise<boolean>): Promise<void> {
    const { engine, snapshots } = this;
    const { slot } = this.place.session;
    if (snapshots.canMove(length) && !(await this.pauseAt(length, read))) return;
    const save = async (): Promise<void> =>
      snapshots.hold({ tokens: Int32Array.from(this.job.prompt.slice(0, length)), bytes: await engine.save(slot) });
    await snapshots.moving(length, save).catch(ignoreRefusal);
  }

  /** False where that would give up tokens that the session could reuse. */
  private async pauseAt(length: number, read: () => Promise<boolean>): Promise<boolean> {
    const { slot, tokens } = this.place.session;
    const shared = this.shared();
    if (shared < length) return read();
    const reach = (to: number): Promise<number> => this.engine.reachable(slot, to);
    const [held, usable, before] = await Promise.all([reach(tokens.length), reach(shared), reach(length - 1)]);
    if (held === length) return true;
    return (usable < length || (usable === length && before > 0)) && read();
  }

  private shared(): number {
    return Math.min(sharedLength(this.place.session.tokens, this.job.prompt), reusableLength(this.job));
  }

  private async restore(tokens: number[], bytes: Uint8Array): Promise<void> {
    const { session } = this.place;
    session.tokens = tokens.slice(0, await this.engine.restore(session.slot, bytes));
  }
}
