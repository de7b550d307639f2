perftally_layer(events SOURCES machine.cpp USES perftally_os)
