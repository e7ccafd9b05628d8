// The audit of an archive's binaries. It reads their formats itself, so any host can audit any target.
export { type AuditRules, auditBinary, type BinaryAudit, type BinaryFacts } from "./audit-binary.ts";
export { type AuditedArchive, auditArchiveFolder, type FolderAudit } from "./audit-folder.ts";
