// How files become a tower's rows, as plain data. A descriptor picks a kind, and gives its publisher's defaults.

export type Processor = { readonly kind: string };
