perftally_layer(base SOURCES count.cpp result.cpp text.cpp USES fmt::fmt)
