groups:
  - name: sorter
    rules:
      - alert: SorterDown
        expr: up{job=~"sorter.*"} == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} does not answer"}

      - alert: SorterFault
        expr: sorter_fault == 1
        for: 30s
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} has a fault, and is not sorting"}

      - alert: SorterMissesPulses
        expr: sum without (outcome) (increase(sorter_items_total{outcome=~"late|conflict"}[10m])) > 10
        labels: {severity: warning}
        annotations: {summary: "Items pass the gates of {{ $labels.instance }} unsorted"}

      - alert: SorterRejectsMany
        expr: >-
          sum without (reason) (increase(sorter_rejected_total[10m]))
          / (sum without (outcome) (increase(sorter_items_total[10m])) > 50) > 0.3
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} rejects over 30% of its items"}

      - alert: SorterDropsFrames
        expr: rate(sorter_dropped_frames_total[5m]) > 0.05 * rate(sorter_frames_total[5m])
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} drops over 5% of its frames"}

      - alert: SorterLosesRecords
        expr: increase(sorter_unrecorded_total[10m]) > 0
        labels: {severity: warning}
        annotations: {summary: "Items are missing from the history of {{ $labels.instance }}"}

      - alert: SorterLosesEvents
        expr: increase(sorter_dropped_events_total[10m]) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} drops events for {{ $labels.reader }}"}

      # Only for stations that should all run one recipe.
      - alert: SorterRecipesDiffer
        expr: count(count by (fingerprint) (sorter_recipe_info)) > 1
        for: 15m
        labels: {severity: info}
        annotations: {summary: "The stations run different recipes"}
