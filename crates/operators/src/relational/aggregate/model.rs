//! The model of `Aggregate`.

use splume_sema::{Markers, Operator, Parameter, Sees};

pub(in crate::relational) const AGGREGATE: Operator = Operator {
    namespace: "spl.relational",
    name: "Aggregate",
    doc: "Each time its window fires, makes one tuple for each group of a partition, and then a window marker. \
          An attribute outside an output function, or one that is not assigned, has its last value.",
    parameters: &[
        Parameter::expression("groupBy", Sees::Every, "any", "Tuples that agree in these give one result.").several(),
        Parameter::expression("partitionBy", Sees::Every, "any", "Tuples that agree in these share a window.")
            .several(),
        Parameter::constant(
            "aggregateIncompleteWindows",
            "boolean",
            "Whether a sliding window fires before it is full.",
        ),
        Parameter::constant(
            "aggregateEvictedPartitions",
            "boolean",
            "Whether a partition of a tumbling window fires as it is evicted.",
        ),
    ],
    output_functions: &[
        ("int32 Count()", "The number of tuples in the group."),
        ("int32 CountAll()", "The number of tuples in the partition; for a sliding window, in all partitions."),
        ("int32 CountGroups()", "The number of groups in the partition."),
        ("list<int32> CountByGroup()", "The number of tuples in each group of the partition."),
        ("<any T> T First(T value)", "The oldest value."),
        ("<any T> T Last(T value)", "The newest value."),
        ("<any T> T Any(T value)", "The newest value."),
        ("<any T> list<T> Collect(T value)", "All values, oldest first."),
        ("<any T> list<T> CollectDistinct(T value)", "Each different value once."),
        ("<any T> int32 CountDistinct(T value)", "The number of different values."),
        ("<any T> list<int32> CountByDistinct(T value)", "How often each value of `CollectDistinct` occurs."),
        ("<numeric T> T Sum(T value)", "The sum."),
        ("<string T> T Sum(T value)", "The strings, joined."),
        ("<list T> T Sum(T values)", "The sum at each position of a list of numbers."),
        ("<numeric T> T Average(T value)", "The mean. That of integers is truncated toward zero."),
        ("<list T> T Average(T values)", "The mean at each position of a list of numbers."),
        ("<ordered T> T Min(T value)", "The least value."),
        ("<list T> T Min(T values)", "The least value at each position of a list of numbers."),
        ("<ordered T> T Max(T value)", "The greatest value."),
        ("<list T> T Max(T values)", "The greatest value at each position of a list of numbers."),
        ("<ordered T> int32 MinCount(T value)", "How often the least value occurs."),
        ("<ordered T> int32 MaxCount(T value)", "How often the greatest value occurs."),
        ("<ordered T, any K> K ArgMin(T value, K result)", "`result` of the oldest tuple with the least value."),
        ("<ordered T, any K> K ArgMax(T value, K result)", "`result` of the oldest tuple with the greatest value."),
        ("<ordered T, any K> list<K> CollectArgMin(T value, K result)", "Each different `result` at the least value."),
        (
            "<ordered T, any K> list<K> CollectArgMax(T value, K result)",
            "Each different `result` at the greatest value.",
        ),
        ("<real T> T SampleStdDev(T value)", "The standard deviation of a sample, which is 0 for one tuple."),
        ("<real T> T PopulationStdDev(T value)", "The standard deviation of a whole population."),
        ("timestamp intervalStart()", "The start of the pane of a `timeInterval` window."),
        ("timestamp intervalEnd()", "The end of the pane, which is not part of it."),
        ("uint64 paneIndex()", "How often the pane has fired before."),
        ("Sys.PaneTiming paneTiming()", "`paneOnComplete` when the pane first fires, and `paneLate` after that."),
        (
            "<any T> T Custom(boolean begin, boolean step, T result)",
            "Evaluates `begin`, then `step` for each tuple, and then gives `result`.",
        ),
    ],
    markers: Markers::Make,
    expand: super::expand,
    ..Operator::BASIC
};
