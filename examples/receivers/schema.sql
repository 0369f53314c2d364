-- The receiver's own database. Only the receivers keep a payment from being booked twice: no constraint here does.
create table payments (tenant_id text not null, instance_id text not null, amount numeric not null);

-- What has been done. zenith-bus/receiver makes this table by itself.
create table zenith_received (
  receiver text, tenant_id text, key text, received_at timestamptz not null default now(),
  primary key (receiver, tenant_id, key)
);
