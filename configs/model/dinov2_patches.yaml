# Sized for a CPU: the first blocks of a frozen DINOv2, whose patches still say where things are.

# The three inputs. Turning off either of the first two gives a control.
image: true
task_code: true
proprioception: true

raw_proprioception: false # False: standardised by the demos' mean and sd.
backbone: facebook/dinov2-small # A DINOv2 on the hub or in a folder, timm/NAME, or builtin/tiny.
layers: 4 # DINOv2 blocks to keep. Null: all.
frozen: true # A frozen encoder's features are computed once and cached.
feature: patches # patches, or cls: the CLS token scaled to length 1.
image_size: 112
antialias: true # When frames must be resized to image_size.
statistics: backbone # Whose mean and sd standardise the pixels: backbone or clip.
position_offset: 0 # Used in resizing DINOv2's position embeddings: 0 as in transformers, 0.1 as in torch hub.
patch_width: 16 # Each patch is projected to this width.
image_dropout: 0 # The share of those values that training sets to zero.
bottleneck: null # All patches together are then projected to this width, and normalised. Null: they are not.
proprioception_width: 64 # That of its two layers.
language: null # A BERT text encoder that computes the task code from the instruction. Null: look it up.
task_code_width: 32
task_code_length: null # The length at which each code starts. Null: standard normal values.
train_task_code: true
head: mlp # The action head: a module of probes/models/heads/.
head_settings: null # The settings that the head declares. Null: its defaults.
hidden: [512, 512] # The widths of the head's hidden layers.
layer_norm: false # After each of them.
chunk: 8 # Actions predicted for each observation.
gripper_by_sign: false # The last value of an action is left unscaled, and executed as -1 or 1.
clip: null # Executed values are kept within plus and minus this.
per_task: false # A separate probe for each task, with its own batches.
