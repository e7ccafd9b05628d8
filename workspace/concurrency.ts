/** Maps with at most `limit` calls under way. After a failure it starts no more, and throws once the others have ended. */
export async function mapConcurrently<Item, Result>(
  items: readonly Item[],
  limit: number,
  work: (item: Item, index: number) => Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  const failures: unknown[] = [];
  const queue = items.entries();
  const worker = async (): Promise<void> => {
    for (const [index, item] of queue) {
      if (failures.length > 0) return;
      results[index] = await work(item, index);
    }
  };
  await Promise.all(Array.from({ length: limit }, () => worker().catch((error) => failures.push(error))));
  if (failures.length > 0) throw failures[0];
  return results;
}
