#include "events/catalog.hpp"
