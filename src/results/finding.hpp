// Forwards to base/result.hpp until the users of split_reason have switched.
#pragma once

#include "base/result.hpp"
