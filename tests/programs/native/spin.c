// A library whose one function allocates for ever.
#include "support.h"

void churn_forever(void) {
  for (;;) churn(0);
}
