"""LIBERO's suites, with their tasks in upstream's order."""

import re

from .tasks_90 import TASKS_90

SUITES = {
    "libero_spatial": (
        "pick_up_the_black_bowl_between_the_plate_and_the_ramekin_and_place_it_on_the_plate",
        "pick_up_the_black_bowl_next_to_the_ramekin_and_place_it_on_the_plate",
        "pick_up_the_black_bowl_from_table_center_and_place_it_on_the_plate",
        "pick_up_the_black_bowl_on_the_cookie_box_and_place_it_on_the_plate",
        "pick_up_the_black_bowl_in_the_top_drawer_of_the_wooden_cabinet_and_place_it_on_the_plate",
        "pick_up_the_black_bowl_on_the_ramekin_and_place_it_on_the_plate",
        "pick_up_the_black_bowl_next_to_the_cookie_box_and_place_it_on_the_plate",
        "pick_up_the_black_bowl_on_the_stove_and_place_it_on_the_plate",
        "pick_up_the_black_bowl_next_to_the_plate_and_place_it_on_the_plate",
        "pick_up_the_black_bowl_on_the_wooden_cabinet_and_place_it_on_the_plate",
    ),
    "libero_object": (
        "pick_up_the_alphabet_soup_and_place_it_in_the_basket",
        "pick_up_the_cream_cheese_and_place_it_in_the_basket",
        "pick_up_the_salad_dressing_and_place_it_in_the_basket",
        "pick_up_the_bbq_sauce_and_place_it_in_the_basket",
        "pick_up_the_ketchup_and_place_it_in_the_basket",
        "pick_up_the_tomato_sauce_and_place_it_in_the_basket",
        "pick_up_the_butter_and_place_it_in_the_basket",
        "pick_up_the_milk_and_place_it_in_the_basket",
        "pick_up_the_chocolate_pudding_and_place_it_in_the_basket",
        "pick_up_the_orange_juice_and_place_it_in_the_basket",
    ),
    "libero_goal": (
        "open_the_middle_drawer_of_the_cabinet",
        "put_the_bowl_on_the_stove",
        "put_the_wine_bottle_on_top_of_the_cabinet",
        "open_the_top_drawer_and_put_the_bowl_inside",
        "put_the_bowl_on_top_of_the_cabinet",
        "push_the_plate_to_the_front_of_the_stove",
        "put_the_cream_cheese_in_the_bowl",
        "turn_on_the_stove",
        "put_the_bowl_on_the_plate",
        "put_the_wine_bottle_on_the_rack",
    ),
    "libero_10": (
        "LIVING_ROOM_SCENE2_put_both_the_alphabet_soup_and_the_tomato_sauce_in_the_basket",
        "LIVING_ROOM_SCENE2_put_both_the_cream_cheese_box_and_the_butter_in_the_basket",
        "KITCHEN_SCENE3_turn_on_the_stove_and_put_the_moka_pot_on_it",
        "KITCHEN_SCENE4_put_the_black_bowl_in_the_bottom_drawer_of_the_cabinet_and_close_it",
        "LIVING_ROOM_SCENE5_put_the_white_mug_on_the_left_plate_and_put_the_yellow_and_white_mug_on_the_right_plate",
        "STUDY_SCENE1_pick_up_the_book_and_place_it_in_the_back_compartment_of_the_caddy",
        "LIVING_ROOM_SCENE6_put_the_white_mug_on_the_plate_and_put_the_chocolate_pudding_to_the_right_of_the_plate",
        "LIVING_ROOM_SCENE1_put_both_the_alphabet_soup_and_the_cream_cheese_box_in_the_basket",
        "KITCHEN_SCENE8_put_both_moka_pots_on_the_stove",
        "KITCHEN_SCENE6_put_the_yellow_and_white_mug_in_the_microwave_and_close_it",
    ),
}

SUITE_OF_TASK = {task: suite for suite, tasks in SUITES.items() for task in tasks}
SUITE_OF_TASK |= dict.fromkeys(TASKS_90, "libero_90")

# For each task's number, those of its suite that can be done in its scene. In Spatial, that is the
# task whose sentence describes the second bowl. A goal that is part of the task's own is left out.
_OTHER_GOALS: dict[str, dict[int, tuple[int, ...]]] = {
    "libero_spatial": {task: (other,) for task, other in enumerate((1, 6, 8, 9, 9, 3, 7, 9, 1, 7))},
    "libero_object": {
        0: (1, 2, 5, 6, 7),
        1: (0, 5, 6, 7, 9),
        2: (0, 1, 4, 5, 7),
        3: (0, 1, 2, 4, 8),
        4: (0, 1, 2, 3, 7),
        5: (3, 6, 7, 8, 9),
        6: (3, 4, 5, 8, 9),
        7: (1, 5, 6, 8, 9),
        8: (0, 2, 3, 4, 9),
        9: (2, 3, 4, 6, 8),
    },
    "libero_goal": {task: (*range(task + 1, 10), *range(task)) for task in range(10)},
    "libero_10": {0: (1, 7), 1: (0, 7), 7: (0,)},
}
OTHER_GOALS = {
    SUITES[suite][task]: tuple(SUITES[suite][other] for other in others)
    for suite, tasks in _OTHER_GOALS.items()
    for task, others in tasks.items()
}


def instruction(task: str) -> str:
    """The sentence that every evaluation uses. It comes from the name, not from the BDDL file."""
    return re.sub(r"^[A-Z_]+SCENE\d+_", "", task).replace("_", " ")
