/** What a worker with nothing in hand offers the ledger. */
export function offerOf(jobType, slots, fields) {
  const room = { slots, free: slots, reserve: 0, tenantReserve: 0, slotsByTenant: {} };
  return { jobTypes: [jobType], queues: [jobType], token: crypto.randomUUID(), leaseMs: 3_600_000, ...room, ...fields };
}
