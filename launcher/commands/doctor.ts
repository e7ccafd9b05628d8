import type { Command } from "commander";
import type { DoctorOptions } from "../doctor/doctor.ts";
import { type Attempt, Refusal } from "../errors.ts";
import type { Host } from "../host.ts";
import { withSwitches } from "../settings/others.ts";
import { LOAD_SETTINGS, readVariable, SETTING_NAMES, type SettingName, withSettings } from "../settings.ts";

export function addDoctor(program: Command, host: Host): void {
  const refused: string[] = [];
  const attempt: Attempt = (check) => {
    try {
      return check();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      refused.push(error.message);
      return undefined;
    }
  };
  const names: SettingName[] = ["model", ...LOAD_SETTINGS];
  const command = program.command("doctor").description("check a model, its engine, memory, disks and settings");
  withSwitches(withSettings(command, names, attempt), ["exact"])
    .option("--deep", "also load the model, and generate a few tokens")
    .option("--json", "print one JSON value")
    .action(async (options: DoctorOptions) => {
      // The variables of other commands.
      for (const name of SETTING_NAMES) if (!names.includes(name)) attempt(() => readVariable(name));
      await (await import("../doctor/doctor.ts")).doctor(host, options, refused);
    });
}
