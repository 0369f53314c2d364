// The schema as its catalog has it. Unlike pg_dump's, this text is the same on both stores and on every version.
const QUERY = `
  with relation as (select * from pg_class where relnamespace = 'zenith_bus'::regnamespace), line as (
    select relname, 0 as part, '' as place,
           case relkind when 'v' then 'view ' when 'S' then 'sequence ' else 'table ' end || relname
           || case relpersistence when 'u' then ' unlogged' else '' end
           || coalesce(' with ' || array_to_string(reloptions, ', '), '') as text
    from relation where relkind in ('r', 'v', 'S')
    union all
    select relname, 1, lpad(attnum::text, 3), '  ' || attname || ' ' || format_type(atttypid, atttypmod)
           || case when attcollation = (select oid from pg_collation where collname = 'C') then ' collate "C"' else '' end
           || case when attnotnull then ' not null' else '' end
           || case when attidentity <> '' then ' identity' else '' end
           || coalesce(' default ' || pg_get_expr(adbin, adrelid), '')
    from relation join pg_attribute on attrelid = relation.oid left join pg_attrdef on (adrelid, adnum) = (attrelid, attnum)
    where relkind in ('r', 'v') and attnum > 0 and not attisdropped
    union all
    select relname, 2, conname, '  constraint ' || conname || ' ' || pg_get_constraintdef(pg_constraint.oid, true)
    from relation join pg_constraint on conrelid = relation.oid where contype not in ('n', 't')
    union all
    select relname, 3, indexrelid::regclass::text, '  ' || pg_get_indexdef(indexrelid, 0, true)
    from relation join pg_index on indrelid = relation.oid
    where not exists (select from pg_constraint where conindid = indexrelid and contype in ('p', 'u'))
    union all
    select relname, 4, tgname, '  ' || pg_get_triggerdef(pg_trigger.oid, true)
    from relation join pg_trigger on tgrelid = relation.oid where not tgisinternal
    union all
    select '~' || proname, 0, '', 'function ' || proname || '(' || pg_get_function_arguments(oid) || ') returns '
           || pg_get_function_result(oid) || case when prosecdef then ' security definer' else '' end
    from pg_proc where pronamespace = 'zenith_bus'::regnamespace and proname !~ '_[0-9a-f]{8}$'
  )
  select text from line order by relname collate "C", part, place collate "C"`;

/** Functions that are installed under a hash are left out, since their files are their dump. */
export async function dumpSchema(db) {
  const lines = await db.query({ text: QUERY, values: [] });
  return lines.map(({ text }) => `${text.replaceAll('zenith_bus.', '')}\n`).join('');
}
