# The register logic, as user space uses it. Kbuild compiles the same files into the module.
perftally_layer(pmu
  SOURCES bank.c events.c layout.c lists.c placement.c quirks.c registers.c tracked.c)
set_target_properties(perftally_pmu PROPERTIES UNITY_BUILD OFF)
