import re

import pytest

from apps.core.errors import Invalid
from apps.metrics.semantic.formulas import Formula
from apps.metrics.validation import Rules, check, check_own

ALL = """
    abs(n); acos(n); asin(n); atan(n); atan2(n, n); ceiling(n); cos(n); cot(n); degrees(n); exp(n); floor(n); ln(n);
    log(n); log10(n); mod(n, 2); pi(); power(n, 2); radians(n); round(n, 1); sign(n); sin(n); tan(n); n & 1; n | 1;
    ~n; n << 1; n >> 1; ascii(s); bit_length(s); char_length(s); concat_ws(s, s); left(s, 1); lpad(s, 3, '0');
    rpad(s, 3, '0'); ltrim(s); rtrim(s); md5(s); octet_length(s); position('a' IN s); repeat(s, 2); reverse(s);
    regexp_replace(s, 'a', 'b'); bit_and(n); bit_or(n); bit_xor(n); stddev(n); var_pop(n); var_samp(n); now();
    current_time; localtime; localtimestamp; CAST(s AS JSON); s -> '$.a'; s ->> '$.a'; json_array(n);
"""
POSTGRES_AND_DUCKDB = """
    acosh(n); asinh(n); atanh(n); cosh(n); sinh(n); tanh(n); cbrt(n); factorial(n); gcd(n, 2); lcm(n, 2); trunc(n);
    n ^ 2; chr(n); translate(s, 'a', 'b'); sha256(s); starts_with(s, 'a'); strpos(s, 'a');
    s SIMILAR TO 'a'; s ~ 'a'; s !~ 'a'; s COLLATE "C"; E'a\\n'; format(s, n); regexp_split_to_array(s, ',');
    string_to_array(s, ','); age(d); date_part('dow', d); make_date(n, 1, 1); make_time(n, 1, 1);
    make_timestamp(n, 1, 1, 1, 1, 1); make_timestamptz(n, 1, 1, 1, 1, 1); to_timestamp(n); isfinite(d);
    timezone('UTC', d); transaction_timestamp(); s = ANY(ARRAY['a']); s <> ALL(ARRAY['a']); a[1]; a[1:2]; a @> a;
    a <@ a; a && a; CAST(a AS TEXT[]); array_append(a, 1); array_prepend(1, a); array_cat(a, a); array_length(a, 1);
    array_position(a, 1); array_to_string(a, ','); cardinality(a); json_array_length(s); json_extract_path(s, 'a');
    json_extract_path_text(s, 'a'); to_json(s); array_to_json(a); array_agg(n); array_agg(DISTINCT n ORDER BY n);
    string_agg(s, ',' ORDER BY s); bool_and(n); mode() WITHIN GROUP (ORDER BY n); regr_avgx(n, n); regr_avgy(n, n);
    regr_count(n, n); regr_intercept(n, n); regr_r2(n, n); regr_slope(n, n); regr_sxx(n, n); regr_sxy(n, n);
    regr_syy(n, n);
"""
POSTGRES = """
    div(n, 2); scale(n); min_scale(n); trim_scale(n); width_bucket(n, 0, 9, 3); n # 1; btrim(s); initcap(s); s ~* 'a';
    overlay(s PLACING 'a' FROM 1); regexp_count(s, 'a'); regexp_instr(s, 'a'); regexp_like(s, 'a');
    regexp_match(s, 'a'); regexp_substr(s, 'a'); substring(s FROM 'a'); encode(s, 'hex'); decode(s, 'hex'); sha512(s);
    to_number(s, '9'); normalize(s); num_nulls(n); num_nonnulls(n); to_char(d, 'YYYY'); to_date(s, 'YYYY');
    to_timestamp(s, 'YYYY'); date_bin('1 day', d, now()); justify_days(d); justify_hours(d); justify_interval(d);
    make_interval(days => n); (d, d) OVERLAPS (d, d); array_lower(a, 1); array_upper(a, 1); array_ndims(a);
    array_positions(a, 1); array_remove(a, 1); array_replace(a, 1, 2); CAST(s AS JSONB); CAST(n AS MONEY); s -> 0;
    s #> '{a}'; s #>> '{a}'; s ? 'a'; s ?| a; s ?& a; jsonb_array_length(s); jsonb_extract_path(s, 'a');
    jsonb_extract_path_text(s, 'a'); json_typeof(s); jsonb_typeof(s); to_jsonb(s); json_build_object('a', n);
    jsonb_build_object('a', n); json_build_array(n); jsonb_build_array(n); jsonb_path_exists(s, '$.a');
    jsonb_exists(s, 'a'); jsonb_path_query_first(s, '$.a'); jsonb_path_query_array(s, '$.a'); json_strip_nulls(s);
    jsonb_strip_nulls(s); every(n); json_agg(n); jsonb_agg(n); json_object_agg(s, n); jsonb_object_agg(s, n);
"""
DUCKDB = """
    even(n); isnan(n); isinf(n); log2(n); round_even(n, 1); n // 2; xor(n, n); bit_count(n); contains(s, 'a');
    prefix(s, 'a'); suffix(s, 'a'); instr(s, 'a'); len(s); strlen(s); lcase(s); printf('%d', n);
    regexp_extract(s, 'a', 1); regexp_extract_all(s, 'a'); regexp_matches(s, 'a'); regexp_full_match(s, 'a');
    s GLOB 'a'; split(s, ' ')[1]; string_split_regex(s, ' '); strip_accents(s); nfc_normalize(s); unicode(s); ord(s);
    hash(s); sha1(s); hex(s); unhex(s); to_base64(s); from_base64(s); levenshtein(s, s);
    jaro_winkler_similarity(s, s); url_decode(s); url_encode(s); dayname(d); monthname(d); isoyear(d); isodow(d);
    century(d); decade(d); millisecond(d); microsecond(d); epoch(d); epoch_ms(n); epoch_us(d); epoch_ns(d);
    yearweek(d); weekday(d); today(); datepart('dow', d); datesub('day', d, d); datetrunc('day', d);
    date_add(d, INTERVAL 1 DAY); time_bucket(INTERVAL 1 WEEK, d); strftime(d, '%Y'); strptime(s, '%Y');
    try_strptime(s, '%Y'); make_timestamp(n); to_years(n); to_months(n); to_weeks(n); to_days(n); to_hours(n);
    to_minutes(n); to_seconds(n); TRY(n); [1, 2]; {'a': n}; struct_pack(a := n); struct_extract(s, 'a');
    list_value(1); list_contains(a, 1); list_has_any(a, a); list_has_all(a, a); list_extract(a, 1);
    list_position(a, 1); list_concat(a, a); list_append(a, 1); list_distinct(a); list_unique(a); list_sort(a);
    list_reverse(a); list_slice(a, 1, 2); array_slice(a, 1, 2); list_sum(a); list_avg(a); list_min(a); list_max(a);
    list_intersect(a, a); flatten(a); map_keys(a); map_values(a); map_extract(a, 1); element_at(a, 1);
    json_extract(s, '$.a[0]'); json_extract(s, '$.a[*]'); json_extract_string(s, '$.a'); json_value(s, '$.a');
    json_exists(s, '$.a'); json_contains(s, s); json_keys(s); json_type(s); json_valid(s); json(s); json_quote(s);
    first(n ORDER BY d); last(n); list(n); mean(n); product(n); geomean(n); fsum(n); favg(n); mad(n); entropy(n);
    kurtosis(n); skewness(n); weighted_avg(n, n); arbitrary(n); quantile_cont(n, 0.9); quantile_disc(n, 0.9);
    max_by(n, d); count(); histogram(n); json_group_array(n); json_group_object(s, n);
"""
MYSQL = """
    conv(n, 10, 2); crc32(s); log2(n); truncate(n, 1); n DIV 2; n ^ 1; n XOR n; bit_count(n); bin(n); oct(n); hex(s);
    unhex(s); char(n); elt(n, s); field(s, s); find_in_set(s, s); format(n, 2); insert(s, 1, 1, s); instr(s, s);
    locate(s, s); mid(s, 1, 1); ord(s); space(n); strcmp(s, s); soundex(s); sha1(s); sha2(s, 256); to_base64(s);
    from_base64(s); s REGEXP 'a'; regexp_like(s, 'a'); regexp_instr(s, 'a'); regexp_substr(s, 'a');
    s COLLATE utf8mb4_bin; CONVERT(s USING utf8mb4); CONVERT(n, SIGNED); isnull(n); if(n, 1, 2); inet_aton(s);
    inet_ntoa(n); bin_to_uuid(s); adddate(d, 1); subdate(d, 1); addtime(d, d); subtime(d, d); curdate(); curtime();
    utc_time(); utc_timestamp(); date_format(d, '%Y'); time_format(d, '%H'); dayname(d); monthname(d); from_days(n);
    to_days(d); to_seconds(d); from_unixtime(n); unix_timestamp(d); makedate(n, 1); maketime(n, 1, 1); microsecond(d);
    period_add(n, 1); period_diff(n, n); sec_to_time(n); time_to_sec(d); time(d); timediff(d, d);
    timestampadd(DAY, 1, d); timestampdiff(DAY, d, d); str_to_date(s, '%Y'); week(d, 3); yearweek(d, 3);
    extract(YEAR_MONTH FROM d); json_extract(s, '$.a[0]'); json_unquote(s); json_quote(s); json_value(s, '$.a');
    json_contains(s, s); json_contains_path(s, 'one', '$.a'); json_overlaps(s, s); json_keys(s); json_length(s);
    json_depth(s); json_type(s); json_valid(s); json_search(s, 'one', s); n MEMBER OF(s); std(n);
    group_concat(DISTINCT s ORDER BY s SEPARATOR ','); json_arrayagg(n); json_objectagg(s, n);
"""
CALLS = {"postgres": POSTGRES_AND_DUCKDB + POSTGRES, "duckdb": POSTGRES_AND_DUCKDB + DUCKDB, "mysql": MYSQL}
HARMFUL = """
    pg_sleep sleep benchmark pg_read_file load_file read_text read_csv getenv current_setting set_config getvariable
    pg_advisory_lock get_lock nextval setval last_insert_id lo_import dblink query_to_xml query pg_terminate_backend
    pg_notify version current_database random rand gen_random_uuid generate_series unnest regexp_split_to_table
    json_each jsonb_array_elements list_aggregate json_execute_serialized_sql
"""


def calls(dialect):
    return [call.strip() for call in (ALL + CALLS[dialect]).split(";") if call.strip()]


def passes(call, dialect, checking=check_own):
    try:
        return checking(f"SELECT {call} FROM t LIMIT 1", Rules(dialect, {("x", "t"): "nsda"}, default_schema="x"))
    except Invalid:
        return None


@pytest.mark.parametrize("dialect", CALLS)
def test_the_ordinary_functions_are_allowed(dialect):
    assert [call for call in calls(dialect) if not (passes(call, dialect) and passes(call, dialect, check))] == []


@pytest.mark.parametrize("dialect", CALLS)
def test_none_that_reaches_beyond_its_arguments_is(dialect):
    tried = [f"{name}({arguments})" for name in HARMFUL.split() for arguments in ("", "s", "s, n")]
    assert [call for call in tried if passes(call, dialect)] == []


def test_a_name_of_one_warehouse_is_not_trusted_in_another_or_in_a_schema():
    assert passes("product(n)", "duckdb")
    assert not passes("product(n)", "postgres")
    assert not passes("mine.product(n)", "duckdb")


@pytest.mark.parametrize("dialect", CALLS)
def test_text_in_any_argument_stays_text(dialect):
    """Each printing could undo one level of quotes, so the text has two."""
    text = "'$.a'''' || leak(1) || ''''b'"
    for call in calls(dialect):
        for found in re.finditer(r"'[^']*'|\b[nsda]\b", call):
            if checked := passes(call[: found.start()] + text + call[found.end() :], dialect):
                assert "leak" not in re.sub(r"'[^']*'", "", checked.sql.lower()), call


def test_an_aggregate_that_sqlglot_has_no_node_for_can_make_a_measure():
    assert Formula("mean(total)", "aggregate", "duckdb").sql("duckdb", ["t"]).lower() == "(mean(t))"
