// Keeps the tool that tests run away from the user's own cache of translations.

#include <cstdlib>

// NOLINTNEXTLINE(cert-err58-cpp): it has to be set before any test starts a command.
[[maybe_unused]] static const int cache_is_moved = setenv("PERFTALLY_CACHE", TESTS_CACHE, 1);
