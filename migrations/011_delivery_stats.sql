-- Delivery attempts by the minute, for charts. Reading these costs the same however many records there are.
create table delivery_stats (
  minute timestamptz not null,
  tenant_id text not null,
  succeeded integer not null,
  failed integer not null,
  total_ms bigint not null,
  primary key (minute, tenant_id)
);
