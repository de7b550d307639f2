perftally_layer(soft
  SOURCES
    image.cpp
  USES perftally_perf perftally_launch)
