#include "job/request.hpp"
