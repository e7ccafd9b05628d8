import type { FamilyEntry } from "./family-table.ts";

/** web/, bundled for a browser. */
export interface DashboardFiles {
  readonly script: string;
  readonly style: string;
}

/** Where the launcher runs: in a workspace, which builds engines on demand, or in a release archive. */
export interface Host {
  readonly version: string;
  /** The platform that its engines are built for. */
  target(): string;
  /** Holds this family's folder of oracle cases, under its id. */
  oraclesOf(id: string): string;
  families(): Promise<readonly FamilyEntry[]>;
  /** An archive knows every family, but has engines only for those of its platform. */
  isShipped(family: FamilyEntry): boolean;
  /** The path of the family's executable, ready to run. */
  engine(family: FamilyEntry): Promise<string>;
  /** The same, if that takes no work. */
  readyEngine(family: FamilyEntry): string | undefined;
  /** The path of the executable that mpirun starts. */
  mpiEngine(family: FamilyEntry): Promise<string>;
  dashboard(): Promise<DashboardFiles>;
}
