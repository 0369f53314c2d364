-- A process's caches are valid while this value stays the same. It includes the server's start time, because a
-- restarted server may be a promoted standby that missed the last commits and will reuse their ids.
create function cache_version() returns text
language plpgsql stable as $$
begin
  return (select version || ' ' || extract(epoch from pg_postmaster_start_time()) from zenith_bus.config_version);
end $$;
