// Each autograd node's backward closure captures a shared_ptr to the node itself, so no graph is
// ever freed.
// Build: g++ -g -O2 closure_cycle.cpp -o closure_cycle
#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

struct Node {
  double value = 0, grad = 0;
  std::function<void()> backward;
};
using Value = std::shared_ptr<Node>;
static bool fixed;

Value leaf(double value) {
  auto node = std::make_shared<Node>();  // ACQUIRES
  node->value = value;
  return node;
}

void link(const Value& out, Value a, double by_a, Value b, double by_b) {
  out->backward = [=, self = out.get(), owner = fixed ? nullptr : out] {  // BLAME
    a->grad += by_a * self->grad;
    b->grad += by_b * self->grad;
    if (a->backward) a->backward();
    if (b->backward) b->backward();
  };
}

Value add(Value a, Value b) {
  Value out = leaf(a->value + b->value);
  link(out, a, 1, b, 1);
  return out;
}

Value multiply(Value a, Value b) {
  Value out = leaf(a->value * b->value);
  link(out, a, b->value, b, a->value);
  return out;
}

int main(int, char** argv) {
  fixed = std::string(argv[1]) == "fixed";
  std::vector<Value> weights;
  for (int i = 0; i < 200; i++) weights.push_back(leaf(0.1));
  for (int step = 0; step < 1000; step++) {
    Value error = leaf(-1);
    for (auto& weight : weights) error = add(error, multiply(weight, leaf(step % 7 * 0.01)));
    error->grad = error->value;
    error->backward();
    for (auto& weight : weights) weight->value -= 0.01 * weight->grad, weight->grad = 0;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}
