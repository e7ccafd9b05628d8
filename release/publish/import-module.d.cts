export function importModule<Module>(name: string): Promise<Module>;
