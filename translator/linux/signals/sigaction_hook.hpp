#pragma once
#include "translator/linux/signals/signal_actions.hpp"
