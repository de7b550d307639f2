perftally_layer(metrics SOURCES *.cpp USES perftally_events)
