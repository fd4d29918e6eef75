/* Making the folders that a file needs. */
#ifndef GHAL_FOLDERS_H
#define GHAL_FOLDERS_H

/* Makes those that are missing, private to the user. A failure shows when `path` is made. */
void ghal_make_folders_above(char *path);

#endif
