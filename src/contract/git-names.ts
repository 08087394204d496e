/** Whether a relative path is in `.git`, or in a name that Windows takes for it. Git stores neither, on any system. */
export const isGitData = (path: string): boolean => /(^|[\\/])(\.git|git~1)[. ]*($|[\\/:])/i.test(path);
