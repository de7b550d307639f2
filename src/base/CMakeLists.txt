perftally_layer(base SOURCES *.cpp USES fmt::fmt)
