// Loses blocks that hang from one that a library lost. With `also`, it loses one more by itself.
#include "scenario.h"

struct Node {
  struct Node* next;
};

static struct Node* make_node(void) { return calloc(1, 50); }

static struct Node* third_party_init(struct Node* first) {
  struct Node* root = malloc(64);
  root->next = first;
  return root;
}

static void play(void) {
  struct Node* nodes[3];
  for (int i = 0; i < (is("also") ? 3 : 2); i++) nodes[i] = make_node();
  nodes[0]->next = nodes[1];
  struct Node* root = third_party_init(nodes[0]);
  if (is("ring")) nodes[1]->next = root;
}

int main(int argc, char** argv) {
  choose_scenario(argc, argv);
  play();
  scrub_stack();
}
