// Merged into description.hpp.
#pragma once
