-- Older processes: must stop. They would send to the masked URLs.

-- The URLs whose query values are masked in the columns beside these, sealed.
alter table subscriptions add column urls text;
alter table automations add column urls text;
alter table automation_chains add column urls text;

-- Sealing needs the encryption key, so the rows are rewritten at the next start: see src/maintenance/seal-old-secrets.ts.
-- That also turns `previous_secret` into a list of secrets, each with the end of its own grace.
alter table installation add column old_secrets_sealed boolean not null default false;
