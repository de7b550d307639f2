perftally_layer(base SOURCES result.cpp text.cpp USES fmt::fmt)
