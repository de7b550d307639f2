perftally_layer(metrics SOURCES formula.cpp metric.cpp statistics.cpp USES perftally_events)
