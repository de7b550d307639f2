#pragma once
#include "engines/soft/binaries.hpp"
