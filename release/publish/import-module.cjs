// Entry points are CommonJS bundles, in which import() becomes require(), and Node before 20.19 can't require an ES
// module. This file is imported by its package name, so it stays outside the bundle and keeps the real import().
exports.importModule = (name) => import(name);
