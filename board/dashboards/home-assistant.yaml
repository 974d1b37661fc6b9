# Paste this into a new dashboard's raw configuration editor. It uses only built-in cards.
# Replace "front_door" with your device's name as it stands in its entity ids, and "main" with your line's.
title: doorsill
views:
  - title: People
    icon: mdi:account-group
    cards:
      - type: glance
        title: Now
        entities:
          - { entity: sensor.front_door_occupancy, name: Inside }
          - { entity: sensor.front_door_health, name: Health, icon: mdi:heart-pulse }
          - { entity: binary_sensor.front_door_problem, name: Problem }
      - type: horizontal-stack
        cards:
          - { type: statistic, entity: sensor.front_door_main_in, name: In today, stat_type: change, period: &today { calendar: { period: day } } }
          - { type: statistic, entity: sensor.front_door_main_out, name: Out today, stat_type: change, period: *today }
      - type: statistics-graph
        title: By hour
        entities: &totals
          - { entity: sensor.front_door_main_in, name: In }
          - { entity: sensor.front_door_main_out, name: Out }
        chart_type: bar
        stat_types: [change]
        period: hour
        days_to_show: 1
      - type: statistics-graph
        title: By day
        entities: *totals
        chart_type: bar
        stat_types: [change]
        period: day
        days_to_show: 30
      - type: history-graph
        title: Inside
        entities:
          - { entity: sensor.front_door_occupancy, name: People }
      - type: entities
        title: Controls
        show_header_toggle: false
        entities:
          - { entity: number.front_door_set_occupancy, name: Really inside }
          - { entity: switch.front_door_pause, name: Pause }
