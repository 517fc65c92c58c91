"""The built-in functions. Each gives one value, made only from its arguments and the clock."""

from sqlglot import exp


def nodes(names: str) -> frozenset[type]:
    return frozenset(getattr(exp, name) for name in names.split())


def _words(names: str) -> frozenset[str]:
    return frozenset(names.split())


AGGREGATES = nodes("""
    AnyValue ApproxDistinct ApproxQuantile ArgMax ArgMin ArrayAgg Avg BitwiseAndAgg BitwiseOrAgg BitwiseXorAgg Corr
    Count CountIf CovarPop CovarSamp First GroupConcat JSONArrayAgg JSONBObjectAgg JSONObjectAgg Kurtosis Last
    LogicalAnd LogicalOr Max Median Min Mode PercentileCont PercentileDisc Quantile RegrAvgx RegrAvgy RegrCount
    RegrIntercept RegrR2 RegrSlope RegrSxx RegrSxy RegrSyy Skewness Stddev StddevPop StddevSamp Sum Variance VariancePop
""")
# These give a value for each value, so a join through them still links its two sides.
CONVERSIONS = nodes("""
    AtTimeZone Cast Coalesce Collate Date DateTrunc DatetimeTrunc Lower Paren TimestampTrunc Trim TryCast TsOrDsToDate
    Upper
""")
SCALARS = CONVERSIONS | nodes("""
    Abs Acos Acosh Asin Asinh Atan Atan2 Atanh BitwiseAnd BitwiseCount BitwiseLeftShift BitwiseNot BitwiseOr
    BitwiseRightShift BitwiseXor Cbrt Ceil Cos Cosh Cot Degrees Exp Factorial Floor Greatest IsInf IsNan Least Ln Log
    Nullif Pi Pow Radians Round SafeDivide Sign Sin Sinh Sqrt Tan Tanh ToNumber Trunc Try WidthBucket

    Ascii BitLength Chr Concat ConcatWs Contains Decode Elt Encode EndsWith FindInSet Format FromBase64 Glob Initcap
    JarowinklerSimilarity Left Length Levenshtein MD5 Normalize NumberToStr Overlay Pad RegexpCount RegexpExtract
    RegexpExtractAll RegexpFullMatch RegexpILike RegexpInstr RegexpLike RegexpReplace RegexpSplit RegexpSubstr Repeat
    Replace Reverse Right SHA SHA2 SHA2Digest SimilarTo Soundex Space Split SplitPart StartsWith StringToArray
    StrPosition Stuff Substring SubstringIndex ToBase64 Translate Unhex Unicode

    AddMonths ConvertTimezone CurrentDate CurrentTime CurrentTimestamp DateAdd DateBin DateDiff DateFromParts DateSub
    Datetime DatetimeAdd DatetimeDiff DatetimeSub Day Dayname DayOfMonth DayOfWeek DayOfWeekIso DayOfYear Extract
    FromTimeZone Hour JustifyDays JustifyHours JustifyInterval LastDay Localtime Localtimestamp MakeInterval Minute
    Month Monthname Overlaps Quarter Second StrToDate StrToTime Time TimeFromParts TimeStrToTime TimeToStr TimeToUnix
    Timestamp TimestampAdd TimestampDiff TimestampFromParts TimestampSub ToChar ToDays TsOrDsAdd TsOrDsToTimestamp
    UnixToTime UtcTime UtcTimestamp Week WeekOfYear WeekStart Year

    JSONArray JSONArrayContains JSONBContainsAllTopKeys JSONBContainsAnyTopKeys JSONBContainsTopKey JSONBExists
    JSONBExtract JSONBExtractScalar JSONExtract JSONExtractScalar JSONKeys JSONKeyValue JSONObject JSONPath JSONPathRoot
    JSONPathSubscript JSONPathWildcard JSONStripNulls JSONType JSONValue ParseJSON

    Array ArrayAppend ArrayConcat ArrayContainedBy ArrayContains ArrayContainsAll ArrayDistinct ArrayIntersect ArrayMax
    ArrayMin ArrayOverlaps ArrayPosition ArrayPrepend ArrayRemove ArraySize ArraySlice ArraySort ArrayToString Bracket
    Flatten MapKeys Slice Struct StructExtract

    CumeDist DenseRank FirstValue Lag LastValue Lead NthValue Ntile PercentRank Rank RowNumber
""")
SERIES = nodes("Explode ExplodingGenerateSeries GenerateDateArray GenerateSeries Unnest Values")
"""These make rows out of nothing, which only the planner and a model's own SQL may do."""

# sqlglot has no node for the rest. They are by dialect, since in another the name could be anybody's function.
NAMED_AGGREGATES = {
    "postgres": _words("every jsonb_agg"),
    "duckdb": _words("""
        arbitrary entropy favg fsum geomean histogram json_group_array json_group_object mad mean product weighted_avg
    """),
    "mysql": _words("json_arrayagg"),
}
NAMED = {
    "postgres": _words("""
        age all array_lower array_ndims array_positions array_replace array_to_json array_upper cardinality date_part
        gcd isfinite json_array json_array_length json_build_array json_build_object json_typeof jsonb_array_length
        jsonb_build_array jsonb_build_object jsonb_extract_path jsonb_extract_path_text jsonb_path_exists
        jsonb_path_query_array jsonb_path_query_first jsonb_strip_nulls jsonb_typeof lcm make_date make_timestamptz
        min_scale num_nonnulls num_nulls octet_length regexp_match regexp_split_to_array scale timezone to_json to_jsonb
        transaction_timestamp trim_scale
    """),
    "duckdb": _words("""
        age all array_to_json bit_count cardinality century date_part date_sub datepart datesub decade element_at
        epoch_ns epoch_us even gcd hash isfinite isodow isoyear json_array json_array_length json_contains json_exists
        json_quote json_valid json_value lcm list_avg list_extract list_has_all list_position list_reverse list_sum
        list_unique make_timestamptz map_extract map_values microsecond millisecond nfc_normalize now octet_length ord
        prefix regexp_split_to_array round_even strip_accents strlen suffix timezone to_hours to_json to_minutes
        to_months to_seconds to_weeks to_years transaction_timestamp try_strptime url_decode url_encode weekday yearweek
    """),
    "mysql": _words("""
        adddate addtime bin bin_to_uuid conv crc32 field from_days inet_aton inet_ntoa json_array json_contains
        json_contains_path json_depth json_length json_overlaps json_quote json_search json_unquote json_valid makedate
        microsecond now oct octet_length ord period_add period_diff sec_to_time strcmp subdate subtime time_format
        time_to_sec timediff to_seconds unix_timestamp weekday yearweek
    """),
}
