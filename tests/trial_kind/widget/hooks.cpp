// The widgets of libwidget. The test copies this folder into kinds/.
#include "interpose/loader/late_hooks.h"
#include "interpose/record/block_map.h"
#include "interpose/record/event.h"

namespace leakline {
namespace {

LEAKLINE_PER_PROCESS BlockMap widgets;

}  // namespace

LEAKLINE_LATE_HOOK(void*, widget_new, (size_t bytes)) {
  void* widget = LATE_REAL(widget_new)(bytes);
  if (widget == nullptr || !is_recording()) return widget;
  Event event;
  const Block block = {event.site(Kind::widget, arch::caller()), bytes};
  if (widgets.insert(address_of(widget), block)) event.add(block.cell, block.amount());
  return widget;
}

LEAKLINE_LATE_HOOK(void, widget_free, (void* widget)) {
  const Block block = widgets.take(address_of(widget));
  if (block.cell != 0) Event().remove(block.cell, block.amount());
  LATE_REAL(widget_free)(widget);
}

}  // namespace leakline
