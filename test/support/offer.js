/** An offer of so many slots to each of these backlogs. A head of 0 looks at all of a backlog. */
export function offerOf(backlogs, jobs, queue = backlogs[0].jobType) {
  return {
    backlogs: backlogs.map((backlog) => ({ tenantId: '', head: 0, jobs, ...backlog })),
    queues: [queue],
    token: crypto.randomUUID(),
    leaseMs: 3_600_000,
  };
}
