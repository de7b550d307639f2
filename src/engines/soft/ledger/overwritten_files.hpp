#include "engines/soft/run_notes.hpp"
